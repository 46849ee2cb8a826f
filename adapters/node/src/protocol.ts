/** The protocol loop: one JSON object a line, a request on stdin and its reply on stdout. */

import { createInterface } from "node:readline";

import type { RequestLine } from "../request.d.ts";

export type Op = RequestLine["op"];
export type Request<Of extends Op> = Omit<Extract<RequestLine, { op: Of }>, "op" | "seq" | "table">;

/** LanceDB has no such call, or the adapter does not know a field of the request. */
export class Unsupported extends Error {}

/** LanceDB cannot start. The message is one line that says what to install. */
export class Missing extends Error {}

const PANIC = /panicked|Panic in async function|Task was aborted|reader producer terminated/;
// Node has these from 22, and TypeScript does not declare them.
const exactly = JSON as unknown as {
  parse(text: string, revive: (key: string, value: unknown, context: { source?: string }) => unknown): RequestLine;
  rawJSON(text: string): unknown;
};

export function need(condition: unknown, otherwise: string): asserts condition {
  if (!condition) throw new Unsupported(otherwise);
}

/** Takes what is left of a request. Ignoring a field could pass a case that was never carried out. */
export function noOther(fields: object, ...known: string[]): void {
  const first = Object.keys(fields).find((field) => !known.includes(field));
  need(first === undefined, `the adapter knows no \`${first}\` here`);
}

export async function serve(answer: (request: RequestLine) => Promise<unknown>): Promise<void> {
  // `readline` also ends a line at these, and JSON need not escape them.
  const separators = /[\u2028\u2029]/g;
  const escaped = process.stdin.setEncoding("utf8").map((text: string) => text.replace(separators, escape));
  for await (const line of createInterface({ input: escaped })) {
    const request = exactly.parse(line, (_, value, { source = "" }) =>
      /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value,
    );
    const reply = await answer(request).then((result) => ({ status: "ok", result }), failure);
    process.stdout.write(JSON.stringify({ seq: request.seq, ...reply }, spell) + "\n");
  }
}

function escape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16)}`;
}

function spell(_: string, value: unknown): unknown {
  if (typeof value === "bigint") return exactly.rawJSON(String(value));
  if (Object.is(value, -0)) return exactly.rawJSON("-0.0");
  return typeof value === "number" && !Number.isFinite(value) ? String(value) : value;
}

function failure(error: Error & { code?: string }): { status: string; message: string } {
  const { message, stack = message, code = "" } = error;
  if (error instanceof Unsupported) return { status: "unsupported", message };
  if (error instanceof Missing) return { status: "error", message };
  if (PANIC.test(message)) return { status: "panicked", message };
  // An error of the native module has one of these codes, and may have no frames.
  const isLanceDbs = ["GenericFailure", "InvalidArg"].includes(code) || /@lancedb[/\\]/.test(stack);
  return isLanceDbs ? { status: "refused", message } : { status: "error", message: stack };
}
