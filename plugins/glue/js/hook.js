// Wraps the author's policy as a hook. `plugin build` exports it under the name that the world asks for.

import { Policy as Authored, defaults } from "../policy.js";
import { describe } from "./errors.js";
import { parse } from "./settings.js";

/** @import { Context } from "nodeward:policy/host@0.1.1" */

class Policy {
  #authored = new Authored();

  /**
   * @param {string} settings
   * @param {Context} context
   */
  static load(settings, context) {
    try {
      const parsed = parse(settings, defaults);
      const policy = new Policy();
      refusePromise("load", policy.#authored.load(parsed, context));
      return policy;
    } catch (error) {
      // The bindings return a thrown string as the error, but trap on an Error.
      throw describe(error);
    }
  }

  /** @param {Parameters<Authored["decide"]>} handles */
  decide(...handles) {
    try {
      refusePromise("decide", this.#authored.decide(...handles));
    } catch (error) {
      throw describe(error);
    }
  }
}

/**
 * A promise would hide its error, and pass off half an answer as whole.
 * @param {string} method
 * @param {unknown} result
 */
function refusePromise(method, result) {
  if (result instanceof Promise) throw new Error(`${method} must not be async`);
}

export const hook = { Policy };
