/** The calls to LanceDB that write. Each takes the fields that it knows out of its request. */

import { rm } from "node:fs/promises";

import type { Index, Table } from "@lancedb/lancedb";
import type { DataType, Field, Table as Rows } from "apache-arrow";

import type { Rows as Cells } from "../request.d.ts";
import { isJson, newField, toArrow } from "./cells.ts";
import { lancedb } from "./library.ts";
import { need, noOther, type Op, type Request } from "./protocol.ts";
import { connect, onBranch, openTable, type Place } from "./tables.ts";

/** `table` gives the request's handle, or else opens the table. */
type Write<Of extends Op> = (request: Request<Of>, table: () => Promise<Table>, place: Place) => Promise<unknown>;

async function fieldsOf(table: Table, names?: string[] | null): Promise<Field<DataType>[]> {
  const fields = (await table.schema()).fields as Field<DataType>[];
  return names ? names.flatMap((name) => fields.filter((field) => field.name === name)) : fields;
}

async function source(table: Table, rows: Cells, names?: string[] | null): Promise<Rows> {
  return toArrow(await fieldsOf(table, names), rows);
}

/** LanceDB has no setting for the size of a fragment, and Lance has one scheme of stamping. */
function newRows({ columns, rows = [], ...others }: Request<"create">): Rows {
  noOther(others, "stable_row_ids", "file_version", "stamping");
  columns.forEach((column) => noOther(column, "name", "type"));
  const fields = columns.map(({ name, type }) => newField(name, type));
  return toArrow(fields, rows);
}

export async function create(request: Request<"create">, uri: string): Promise<void> {
  const storageOptions = {
    new_table_enable_stable_row_ids: String(request.stable_row_ids ?? false),
    ...(request.file_version && { new_table_data_storage_version: request.file_version }),
  };
  const [rows, [database, name]] = [newRows(request), await connect(uri, { storageOptions })];
  (await (rows.numRows ? database.createTable(name, rows) : database.createEmptyTable(name, rows.schema))).close();
}

function indexOf({ type, ...settings }: Omit<Request<"create_index">, "name" | "column" | "train">): Index {
  const { Index } = lancedb;
  if (type === "inverted") {
    const { analyzer, positions: withPosition = false, ...others } = settings;
    const { max_token_length: most, lower_case, stem, remove_stop_words, ascii_folding, ...stages } = analyzer ?? {};
    noOther({ ...others, ...stages });
    need(most !== null, "the client cannot keep tokens of any length");
    const filters = { stem, removeStopWords: remove_stop_words, asciiFolding: ascii_folding };
    return Index.fts({ withPosition, maxTokenLength: most, lowercase: lower_case, ...filters });
  }
  const vector = VECTOR_INDEXES[type];
  if (vector) {
    const { partitions, metric, ...others } = settings;
    noOther(others);
    const codes = type === "ivf_pq" ? { numSubVectors: 1 } : {};
    return Index[vector]({ numPartitions: partitions ?? 1, distanceType: metric ?? "l2", ...codes });
  }
  noOther(settings);
  const scalar = SCALAR_INDEXES[type];
  need(scalar && scalar in Index, `the client builds no ${type} index`);
  return Index[scalar]();
}

const VECTOR_INDEXES: Record<string, "ivfFlat" | "ivfPq" | "ivfRq" | "hnswSq" | undefined> = {
  ivf_flat: "ivfFlat",
  ivf_pq: "ivfPq",
  ivf_rq: "ivfRq",
  ivf_hnsw_sq: "hnswSq",
};
const SCALAR_INDEXES: Record<string, "btree" | "bitmap" | "labelList" | "fm" | undefined> = {
  btree: "btree",
  bitmap: "bitmap",
  label_list: "labelList",
  fm: "fm",
};

export const WRITES: { [Of in Op]?: Write<Of> } = {
  create: (request, _, place) => create(request, place.uri),

  overwrite: async (request, table) => (await table()).add(newRows(request), { mode: "overwrite" }),

  async recreate(request, _, place) {
    newRows(request);
    place.close();
    const [database, name] = await connect(place.uri);
    await database.dropTable(name);
    await rm(`${place.uri}.clones`, { recursive: true, force: true });
    await create(request, place.uri);
  },

  async append({ rows, columns, ...others }, open) {
    noOther(others);
    const table = await open();
    await table.add(await source(table, rows, columns));
  },

  async delete({ where, ...others }, table) {
    noOther(others);
    await (await table()).delete(where);
  },

  async update({ set, where, ...others }, open) {
    noOther(others);
    const table = await open();
    const documents = (await fieldsOf(table)).filter(isJson).map((field) => field.name);
    const typed = (name: string, sql: string): string => (documents.includes(name) && sql[0] === "'" ? `jsonb ${sql}` : sql);
    const valuesSql = new Map(Object.entries(set).map(([name, sql]) => [name, typed(name, sql)]));
    await table.update({ valuesSql, where: where ?? undefined });
  },

  // LanceDB chooses between moving and patching by itself. The runner sees whether that was as `in_place` asks.
  async merge_insert({ on, columns, rows, insert, delete: deleted, ...others }, open) {
    noOther(others, "in_place");
    need(deleted !== "matched", "LanceDB cannot delete the rows that a merge matches");
    const table = await open();
    let merge = table.mergeInsert(on).whenMatchedUpdateAll();
    if (insert) merge = merge.whenNotMatchedInsertAll();
    if (deleted) merge = merge.whenNotMatchedBySourceDelete();
    await merge.execute(await source(table, rows, columns));
  },

  async add_column({ column, type, copy_of, ...others }, table) {
    noOther(others);
    const valueSql = copy_of?.replace(/[^.]+/g, "`$&`");
    await (await table()).addColumns(valueSql ? [{ name: column, valueSql }] : newField(column, type));
  },

  async drop_column({ column, ...others }, table) {
    noOther(others);
    await (await table()).dropColumns([column]);
  },

  async rename_column({ column, to, ...others }, table) {
    noOther(others);
    await (await table()).alterColumns([{ path: column, rename: to }]);
  },

  async cast_column({ column, type, ...others }, table) {
    noOther(others);
    await (await table()).alterColumns([{ path: column, dataType: newField(column, type).type }]);
  },

  async create_index({ name, column, train = true, ...settings }, table) {
    await (await table()).createIndex(column, { config: indexOf(settings), name, train, replace: true });
  },

  async drop_index({ name, ...others }, table) {
    noOther(others);
    await (await table()).dropIndex(name);
  },

  async maintain(others, table) {
    noOther(others);
    await (await table()).optimize({ cleanupOlderThan: new Date() });
  },

  async open({ handle, version, branch, clone, session, ...others }, _, { uri, handles, sessions }) {
    noOther(others);
    if (session && !sessions.has(session)) sessions.set(session, new lancedb.Session());
    const options = session ? { session: sessions.get(session) } : {};
    const held = handles.get(handle);
    await held?.checkoutLatest();
    const table = held ?? (await onBranch(await openTable(clone ? `${uri}.clones/${clone}.lance` : uri, options), branch));
    handles.set(handle, table);
    if (version) await table.checkout(version);
  },

  async restore({ version, ...others }, open) {
    noOther(others);
    const table = await open();
    await table.checkout(version ?? (await table.version()));
    await table.restore();
  },

  async branch({ name, ...others }, open) {
    noOther(others);
    const table = await open();
    await (await table.branches()).create(name, table.currentBranch() ?? undefined, await table.version());
  },
};
