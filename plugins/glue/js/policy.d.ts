// What the glue expects of an author's policy.js. Only the type checker reads this.

import type { Context } from "nodeward:policy/host@0.1.1";

export const defaults: object;

export class Policy {
  load(settings: typeof defaults, context: Context): void;
  decide(request: unknown, answer: unknown): void;
}
