// Gives each node a block from the range that has the most free.

/** @import { Answer, Request } from "nodeward:policy/cidr@0.1.1" */

/** The keys of settings.yaml. Any other key, or a value of another type, is refused. */
export const defaults = {
  /** @type {string[]} The names of ranges to leave alone. */
  avoid: [],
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
   * Chooses for one node. console.log writes to the policy's log.
   * @param {Request} request
   * @param {Answer} answer
   */
  decide(request, answer) {
    const ranges = request
      .ranges()
      .filter((range) => range.selectorMatches() !== undefined)
      .filter((range) => !this.settings.avoid.includes(range.name()))
      .map((range) => ({ name: range.name(), free: range.freeBlocks(range.families()[0]) }))
      .sort((a, b) => Number(b.free - a.free));
    for (const { name, free } of ranges) answer.prefer(name, `${free} blocks are free`);
    if (ranges.length === 0) answer.wait("no range selects this node");
  }
}
