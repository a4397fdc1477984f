const steps = [];

/** Registers something to undo when the file's tests are over. */
export function defer(step) {
  steps.push(step);
}

/** Undoes everything, the newest first. */
export async function cleanUp() {
  while (steps.length > 0) await steps.pop()();
}
