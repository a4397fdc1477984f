// A gRPC proxy on loopback that keeps what passes through it.

import { once } from "node:events";
import { connect, createServer } from "node:http2";
import { buffer } from "node:stream/consumers";
import { defer } from "./cleanup.mjs";

/** A gRPC message follows one byte of flags and four of length. */
const FRAME_HEADER_BYTES = 5;

/** Forwards unary calls to `target`. `calls` collects each one's method and request. */
export async function startRecorder(target) {
  const calls = [];
  const node = connect(`http://${target}`);

  async function forward(stream, { ":path": path }) {
    const frame = await buffer(stream.iterator({ destroyOnReturn: false }));
    calls.push({ method: path, request: frame.subarray(FRAME_HEADER_BYTES) });

    const call = node.request({ ":method": "POST", ":path": path, "content-type": "application/grpc", te: "trailers" });
    let trailers;
    call.on("trailers", (sent) => (trailers = sent)).end(frame);
    const [[headers], reply] = await Promise.all([once(call, "response"), buffer(call)]);
    stream.respond(headers, { waitForTrailers: trailers !== undefined });
    stream.on("wantTrailers", () => stream.sendTrailers(trailers)).end(reply);
  }

  const server = createServer().on("stream", (stream, headers) => {
    // A caller that is stopped in mid-call resets its stream, which is no fault of the test's.
    stream.on("error", () => {});
    forward(stream, headers).catch((error) => stream.destroy(error));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => {
    node.destroy();
    server.close();
  });
  return { address: `127.0.0.1:${server.address().port}`, calls };
}
