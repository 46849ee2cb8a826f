/** LanceDB's TypeScript client from 0.30, through its public API. */

import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import type { Table } from "@lancedb/lancedb";

import type { RequestLine } from "../request.d.ts";
import { lancedb, version } from "./library.ts";
import { Missing, need, noOther, type Request } from "./protocol.ts";
import { answer } from "./searches.ts";
import { onBranch, openTable, Place } from "./tables.ts";
import { create, WRITES } from "./writes.ts";

const FEATURES = `
  handle table.copy append.columns merge_insert.delete
  column.list column.integers column.float32 column.large_utf8 column.binary column.date32
  index.positions index.partitions index.metric index.ivf_pq index.ivf_rq index.ivf_hnsw_sq
  query.offset query.count query.phrase match.operator match.fuzziness
  nearest.metric nearest.range nearest.approximate`;
// For the audit. Lance would otherwise keep gigabytes of a large index.
const CACHE_SIZES = [64n << 20n, 32n << 20n];

const places = new Map<string, Place>();
let audited: { key: string; table: Table } | undefined;

export async function handle(line: RequestLine): Promise<unknown> {
  const { op, table: uri = "", ...request } = line;
  const fields: Record<string, unknown> = request;
  delete fields.seq;
  if (op === "hello") return hello();
  if (op === "query_version") return queryVersion(uri, request as Request<"query_version">);
  const place = places.get(uri) ?? new Place(uri);
  places.set(uri, place);
  if (op === "close") {
    noOther(fields);
    places.delete(uri);
    return place.close();
  }
  const held = op === "open" ? undefined : place.handles.get(fields.handle as string);
  if (held) delete fields.handle;
  if (op === "query") return answer(held ?? (place.reader ??= await openTable(uri)), fields);
  if (op === "list_indexes") {
    noOther(fields);
    const listed = await (place.reader ??= await openTable(uri)).listIndices();
    return { names: listed.map((index) => index.name) };
  }
  const write = WRITES[op] as ((request: object, table: () => Promise<Table>, place: Place) => Promise<unknown>) | undefined;
  need(write, `the adapter has no call for \`${op}\``);
  place.closeReader();
  let opened: Table | undefined;
  // The collector does not know how much a table holds.
  await write(fields, async () => held ?? (opened = await openTable(uri)), place).finally(() => opened?.close());
}

async function hello(): Promise<object> {
  const [lance, hasBranches] = await probe();
  const ops = [...Object.keys(WRITES).filter((op) => op !== "branch" || hasBranches), "query", "list_indexes", "close", "query_version"];
  return { protocol: 1, name: "lancedb-node", version, lance, storage: "lance", ops, features: FEATURES.trim().split(/\s+/) };
}

/** No call tells the Lance inside, but a manifest names it in its field 13. */
async function probe(): Promise<[string, boolean]> {
  const folder = await mkdtemp(join(tmpdir(), "probe-"));
  const [uri, versions] = [join(folder, "t.lance"), join(folder, "t.lance/_versions")];
  try {
    await create({ columns: [{ name: "id", type: "int64" }], rows: [[1]] }, uri);
    const name = (await readdir(versions)).find((it) => it.endsWith(".manifest")) ?? "";
    const [, rest] = (await readFile(join(versions, name), "latin1")).split("\n\x05lance\x12");
    if (!rest) throw new Missing("a table that LanceDB wrote does not name its Lance; install a release of LanceDB");
    return [rest.slice(1, 1 + rest.charCodeAt(0)), "branches" in (await openTable(uri))];
  } finally {
    await rm(folder, { recursive: true });
  }
}

async function queryVersion(uri: string, request: Request<"query_version">): Promise<unknown> {
  const { at, ...query } = request;
  const key = JSON.stringify([uri, at]);
  if (audited?.key !== key) {
    audited?.table.close();
    audited = undefined;
    const session = new lancedb.Session(...CACHE_SIZES);
    const table = await onBranch(await openTable(uri, { session }), at.branch);
    await table.checkout(at.version);
    audited = { key, table };
  }
  return answer(audited.table, query);
}
