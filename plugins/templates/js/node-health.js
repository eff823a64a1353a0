// Finds a node unfit while one of its conditions is True.

/** @import { Answer, Request } from "nodeward:policy/health@0.1.1" */

/** The keys of settings.yaml. Any other key, or a value of another type, is refused. */
export const defaults = {
  /** A node is unfit while this condition is True. */
  condition: "KernelDeadlock",
};

export class Policy {
  settings = defaults;

  /**
   * Throw here to refuse the settings: the running policy then stays.
   * @param {typeof defaults} settings
   * @param {import("nodeward:policy/host@0.1.1").Context} context
   */
  load(settings, context) {
    this.settings = settings;
  }

  /**
   * Checks one node. console.log writes to the policy's log.
   * @param {Request} request
   * @param {Answer} answer
   */
  decide(request, answer) {
    const found = request.node().condition(this.settings.condition);
    if (found?.status === "True") answer.unfit(`${found.kind}: ${found.reason}`);
  }
}
