/** The LanceDB of the project whose folder is the first argument, and the Arrow that it uses. */

import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";

import { Missing } from "./protocol.ts";

const folder = resolve(process.argv[2] ?? ".");
const advice = "run there: npm install @lancedb/lancedb apache-arrow@18";
const OLDEST_MINOR = 30;

function load<Module>(name: string, from: string): [Module, string] {
  const require = createRequire(from);
  try {
    return [require(name) as Module, require.resolve(name)];
  } catch (error) {
    throw new Missing(`${name} cannot be loaded in ${folder} (${String(error).split("\n")[0]}); ${advice}`);
  }
}

const [found, entry] = load<typeof import("@lancedb/lancedb")>("@lancedb/lancedb", join(folder, "package.json"));
export const lancedb = found;
export const [arrow] = load<typeof import("apache-arrow")>("apache-arrow", entry);
export const [{ version }] = load<{ version: string }>(join(dirname(entry), "../package.json"), entry);

if (version.startsWith("0.") && Number(version.split(".")[1]) < OLDEST_MINOR) {
  throw new Missing(`@lancedb/lancedb ${version} in ${folder} is too old; ${advice}`);
}
