// Gives each node a block from a range in its own zone, so that one route covers the zone.

/** @import { Answer, Request } from "nodeward:policy/cidr@0.1.1" */

export const defaults = { zoneLabel: "topology.kubernetes.io/zone", fallback: false };

export class Policy {
  settings = defaults;

  /** @param {typeof defaults} settings */
  load(settings) {
    if (!settings.zoneLabel) throw new Error("zoneLabel must not be empty");
    this.settings = settings;
  }

  /**
   * @param {Request} request
   * @param {Answer} answer
   */
  decide(request, answer) {
    const { zoneLabel, fallback } = this.settings;
    const zone = request.node().label(zoneLabel);
    // Pod CIDRs never change, so wait for the zone rather than guess.
    if (!zone) return answer.wait(`the node has no label ${zoneLabel} yet`);

    const ranges = request.ranges().filter((range) => range.selectorMatches() !== undefined);
    for (const range of ranges.filter((range) => range.label(zoneLabel) === zone)) {
      answer.prefer(range.name(), `it is in zone ${zone}`);
    }
    for (const range of ranges.filter((range) => fallback && !range.label(zoneLabel))) {
      answer.prefer(range.name(), "it has no zone");
    }
    answer.wait(`no range for zone ${zone} has room`);
  }
}
