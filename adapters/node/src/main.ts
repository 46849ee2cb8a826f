/** `node main.ts FOLDER` puts the LanceDB of that project behind the adapter protocol. */

import { serve } from "./protocol.ts";

// A missing library is then the reply to the handshake, which reaches the user as one line.
await serve(async (request) => (await import("./engine.ts")).handle(request));
