/** Between the protocol's cells and Arrow. */

import type { DataType, Field, Table, Vector } from "apache-arrow";

import type { Rows } from "../request.d.ts";
import { arrow, lancedb } from "./library.ts";
import { need } from "./protocol.ts";

const { DataType: Is } = arrow;
const PLAIN: Record<string, (new () => DataType) | undefined> = {
  bool: arrow.Bool,
  int8: arrow.Int8,
  int16: arrow.Int16,
  int32: arrow.Int32,
  int64: arrow.Int64,
  uint8: arrow.Uint8,
  uint16: arrow.Uint16,
  uint32: arrow.Uint32,
  uint64: arrow.Uint64,
  float32: arrow.Float32,
  float64: arrow.Float64,
  utf8: arrow.Utf8,
  large_utf8: arrow.LargeUtf8,
  binary: arrow.Binary,
  date32: arrow.DateDay,
};
const EXTENSION = "ARROW:extension:name";

export function newField(name: string, type: string): Field<DataType> {
  if (type === "json") return new arrow.Field(name, new arrow.Utf8(), true, new Map([[EXTENSION, "arrow.json"]]));
  return new arrow.Field(name, newType(type), true);
}

function newType(name: string): DataType {
  const [, outer, inner = ""] = /^(list|vector)<(.*)>$/.exec(name) ?? [];
  if (outer === "list") return new arrow.List(newField("item", inner));
  if (outer === "vector") return new arrow.FixedSizeList(Number(inner), newField("item", "float32"));
  const Type = PLAIN[name];
  need(Type, `the adapter knows no column type ${name}`);
  return new Type();
}

export function isJson(field: Field): boolean {
  return field.metadata.get(EXTENSION)?.includes("json") ?? false;
}

/** The rows as objects, which LanceDB itself turns into Arrow. */
export function toArrow(fields: Field<DataType>[], rows: Rows): Table {
  need(Array.isArray(rows), "the adapter fills in no series");
  const stored = fields.map((field) => (isJson(field) ? newField(field.name, "json") : field));
  const records = rows.map((row) => Object.fromEntries(stored.map((it, n) => [it.name, fromCell(row[n], it)])));
  return lancedb.makeArrowTable(records, { schema: new arrow.Schema(stored) });
}

function fromCell(cell: unknown, { type }: Field<DataType>): unknown {
  if (cell === null) return null;
  if (Array.isArray(cell)) return cell.map((item) => fromCell(item, type.children[0] as Field<DataType>));
  if (Is.isFloat(type)) return Number(cell);
  if (Is.isInt(type)) return type.bitWidth === 64 ? BigInt(cell as number) : cell;
  if (Is.isBinary(type)) return Buffer.from(cell as string, "hex");
  if (Is.isDate(type)) return new Date(cell as string);
  need(Is.isBool(type) || Is.isUtf8(type) || Is.isLargeUtf8(type), "the adapter writes no cell of this type");
  return cell;
}

export function toCells(column: Vector<DataType>): unknown[] {
  return Array.from(column, (value: unknown) => toCell(value, column.type));
}

function toCell(value: unknown, type: DataType): unknown {
  if (value === null) return null;
  if (Is.isList(type) || Is.isFixedSizeList(type)) return toCells(value as Vector<DataType>);
  if (Is.isBinary(type)) return Buffer.from(value as Uint8Array).toString("hex");
  if (Is.isDate(type)) return new Date(value as number).toISOString().slice(0, 10);
  const isPlain = Is.isBool(type) || Is.isInt(type) || Is.isFloat(type) || Is.isUtf8(type) || Is.isLargeUtf8(type);
  need(isPlain, "the adapter reads no cell of this type");
  return value;
}
