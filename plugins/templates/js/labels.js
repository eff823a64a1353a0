// Labels each node as large or small.

/** @import { Answer, Request } from "nodeward:policy/labels@0.1.1" */

/** The keys of settings.yaml. Any other key, or a value of another type, is refused. */
export const defaults = {
  /** A node with at least this many CPUs is large. */
  minCpus: 32,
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
   * Says all that one node should carry. console.log writes to the policy's log.
   * @param {Request} request
   * @param {Answer} answer
   */
  decide(request, answer) {
    const key = "example.com/size";
    const cpus = request.node().capacity("cpu");
    if (cpus === undefined) {
      // Saying nothing would remove the label.
      answer.partialKey(key, "the node reports no CPUs yet");
      return;
    }
    answer.label(key, cpus >= this.settings.minCpus ? "large" : "small", `it has ${cpus} CPUs`);
  }
}
