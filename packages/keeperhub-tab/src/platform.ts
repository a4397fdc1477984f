import { existsSync } from "node:fs";
import { join } from "node:path";

/** This platform, as the folders under `native` are named. */
export const PLATFORM = `${process.platform}-${process.arch}`;

/** The path of one of the two compiled files. */
export function nativeFile(name: "guard.node" | "keeperhub-tab"): string {
  const path = join(__dirname, "..", "native", PLATFORM, name);
  if (!existsSync(path)) throw noBinary(`${path} is missing`);
  return path;
}

/** The error for a platform that the package cannot run on. */
export function noBinary(why: string): Error {
  return new Error(
    `keeperhub-tab has no working binary for ${PLATFORM}: ${why}. On Linux or macOS, build the package from source ` +
      "as its README says, and keep it out of any bundle. On Windows, use WSL.",
  );
}
