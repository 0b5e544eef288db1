// `make --detach`: builds until the rest can be left to hosts, and then starts their deputies.
import * as Effect from "effect/Effect";
import { type HostError, type Mistake, make, type Outcome, type Pipeline, type Request } from "../../graph/index.ts";
import { taskKinds } from "../../tasks/kinds.ts";
import type { Services } from "../boot/layers.ts";
import { Handover } from "./handover.ts";
import { stayOpenNotice } from "./stay-open-notice.ts";

/** `make --detach`. Returns a line for each host that goes on by itself. */
export function makeDetached(
  pipeline: Pipeline,
  asked: Request,
): Effect.Effect<readonly string[], Mistake | HostError, Services> {
  const handover = new Handover(pipeline);
  const outcomes = new Map<string, Outcome>();
  const notice = stayOpenNotice(pipeline, (text) => asked.emit({ type: "note", target: "--detach", text }));
  const request: Request = {
    ...asked,
    detach: { takesOver: (host) => Effect.map(handover.nodeOn(host), Boolean), sent: new Map() },
    emit(event) {
      if (event.type === "ended") outcomes.set(event.outcome.target, event.outcome);
      asked.emit(event);
      notice(event);
    },
  };
  return Effect.flatMap(make(pipeline, taskKinds, request), () => handover.startAll(request, [...outcomes.values()]));
}
