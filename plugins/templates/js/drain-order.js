// Drains first the nodes with the fewest pods, and holds back those that have a label.

/** @import { Answer, Request } from "nodeward:policy/drain@0.1.1" */

/** The keys of settings.yaml. Any other key, or a value of another type, is refused. */
export const defaults = {
  /** A node waits while it has this label. */
  holdLabel: "example.com/do-not-drain",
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
   * Orders one pool's candidates. console.log writes to the policy's log.
   * @param {Request} request
   * @param {Answer} answer
   */
  decide(request, answer) {
    const { holdLabel } = this.settings;
    const line = [];
    for (const member of request.waiting()) {
      if (member.node().label(holdLabel) === undefined) {
        line.push({ name: member.name(), pods: member.podCount() });
      } else {
        answer.wait(member.name(), `it has the label ${holdLabel}`, undefined);
      }
    }
    line.sort((a, b) => a.pods - b.pods);
    for (const { name, pods } of line) answer.go(name, `pods to evict: ${pods}`);
  }
}
