/** Where a table lies, and what is kept open of it. */

import { basename, dirname, resolve } from "node:path";

import type { Connection, ConnectionOptions, Session, Table } from "@lancedb/lancedb";

import { lancedb } from "./library.ts";
import { need } from "./protocol.ts";

/** All that `close` forgets. */
export class Place {
  readonly uri: string;
  readonly handles = new Map<string, Table>();
  readonly sessions = new Map<string, Session>();
  /** One that only queries have used. A write connects afresh, as a new process would. */
  reader?: Table;

  constructor(uri: string) {
    this.uri = uri;
  }

  closeReader(): void {
    this.reader?.close();
    this.reader = undefined;
  }

  close(): void {
    this.closeReader();
    this.handles.forEach((table) => table.close());
    this.handles.clear();
  }
}

/** The database that holds a table's folder, and the table's name there. */
export async function connect(uri: string, options: ConnectionOptions = {}): Promise<[Connection, string]> {
  const path = uri.includes("://") ? uri : resolve(uri);
  need(path.endsWith(".lance"), "LanceDB opens only a table whose folder is named NAME.lance");
  return [await lancedb.connect(dirname(path), options), basename(path, ".lance")];
}

export async function openTable(uri: string, options?: ConnectionOptions): Promise<Table> {
  const [database, name] = await connect(uri, options);
  return database.openTable(name);
}

export async function onBranch(table: Table, branch?: string | null): Promise<Table> {
  need(!branch || "branches" in table, "this release of LanceDB opens no branch");
  return branch ? (await table.branches()).checkout(branch) : table;
}
