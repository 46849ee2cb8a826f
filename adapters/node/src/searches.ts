/** The calls to LanceDB that query. */

import type { Query, Table, VectorQuery } from "@lancedb/lancedb";
import type { DataType, Vector } from "apache-arrow";

import type { Nearest } from "../request.d.ts";
import { toCells } from "./cells.ts";
import { lancedb } from "./library.ts";
import { need, noOther, type Request } from "./protocol.ts";

type Asked = Request<"query">;

interface Answer {
  rows: unknown[][];
  scores?: number[];
  indexes_used?: string[];
}

interface Search {
  query: Query | VectorQuery;
  score?: string;
  limit?: number | null;
}

export async function answer(table: Table, request: Asked): Promise<Answer> {
  const { select = ["id"], where, offset, count, explain, ...others } = request;
  need(!(request.scan && where), "LanceDB cannot keep a filter from its index");
  const { query, score, limit } = await search(table, others, offset ?? 0);
  // `countRows` shows no plan, so that of a query stands for it.
  const columns = count ? (await table.schema()).names.slice(0, 1).map(String) : [...new Set(select)];
  query.select(score ? [...columns, score] : columns);
  if (where != null) query.where(where);
  if (limit != null) query.limit(limit);
  if (offset != null) query.offset(offset);
  const answer = count ? { rows: [[await table.countRows(where ?? undefined)]] } : await rowsOf(query, select, score);
  return explain ? { ...answer, indexes_used: await indexesUsed(table, query) } : answer;
}

async function search(table: Table, asked: Asked, offset: number): Promise<Search> {
  const { nearest, match, phrase, scan, limit, ...others } = asked;
  noOther(others);
  if (nearest) {
    // LanceDB has no `k`. It takes the end of the page for that.
    const most = Math.min(limit ?? Infinity, nearest.k - offset);
    need(most > 0, "LanceDB has no empty page of a vector search");
    return { query: await searchVectors(table, nearest, scan), score: "_distance", limit: most };
  }
  if (!match && !phrase) return { query: table.query(), limit };
  const { column, text, ...settings } = { ...match, ...phrase } as NonNullable<typeof match>;
  const { operator, fuzziness, ...unknown } = settings;
  noOther(phrase ? settings : unknown);
  const how = { operator: lancedb.Operator[operator === "and" ? "And" : "Or"], fuzziness: fuzziness ?? 0 };
  const words = phrase ? new lancedb.PhraseQuery(text, column) : new lancedb.MatchQuery(text, column, how);
  // With no limit, LanceDB returns ten rows. This one leaves room for rows that come several times.
  const most = limit ?? 4 * (await table.countRows()) + 100;
  return { query: table.query().nearestToText(words), score: "_score", limit: most };
}

async function searchVectors(table: Table, nearest: Nearest, scan?: boolean): Promise<VectorQuery> {
  const { column, vector = [], k, metric, range, approximate, ...others } = nearest;
  noOther(others);
  const query = table.query().nearestTo(vector.map(Number)).column(column);
  if (metric) query.distanceType(metric);
  if (range) query.distanceRange(range[0] ?? undefined, range[1] ?? undefined);
  if (scan || approximate) return scan ? query.bypassVectorIndex() : query;
  // To refine a flat index would only hide its stale entries.
  const isQuantized = (await indexesOn(table, column, /Pq|Sq|Rq/i)).length > 0;
  const factor = Math.floor((4 * (await table.countRows())) / k) + 10;
  return isQuantized ? query.nprobes(1000).refineFactor(factor).ef(k * factor) : query.nprobes(1000);
}

async function rowsOf(query: Query | VectorQuery, select: string[], score?: string): Promise<Answer> {
  const found = await query.toArrow();
  const cellsOf = (name: string): unknown[] => (found.numRows ? toCells(found.getChild(name) as Vector<DataType>) : []);
  const [columns, scores] = [select.map(cellsOf), score && (cellsOf(score) as number[])];
  const rows = Array.from({ length: found.numRows }, (_, row) => columns.map((cells) => cells[row]));
  return scores && scores.every(Number.isFinite) ? { rows, scores } : { rows };
}

async function indexesOn(table: Table, column: string, types: RegExp): Promise<string[]> {
  const listed = await table.listIndices();
  // LanceDB quotes a name that needs it.
  const isOn = (columns: string[]): boolean => columns.join().replaceAll("`", "") === column.replaceAll("`", "");
  return listed.filter((it) => isOn(it.columns) && types.test(it.indexType)).map((it) => it.name);
}

/** A plan names scalar and vector indexes, and only the column of a full-text search. */
async function indexesUsed(table: Table, query: Query | VectorQuery): Promise<string[]> {
  const plan = await query.explainPlan(true);
  const all = (pattern: RegExp, text: string): string[] => [...text.matchAll(pattern)].map((found) => found[1]);
  const lookups = all(/((?:ScalarIndexQuery|MaterializeIndex).*)/g, plan).join("\n");
  const names = [...all(/\]@([^\s(),]+)/g, lookups), ...all(/ANNSubIndex: name=([^,]+)/g, plan)];
  for (const column of all(/\b(?:Match|Phrase)Query: column=([^,]+)/g, plan)) {
    names.push(...(await indexesOn(table, column, /FTS/)));
  }
  return [...new Set(names)].sort();
}
