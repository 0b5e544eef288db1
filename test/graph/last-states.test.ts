import { afterEach, expect, test, vi } from "vitest";
import { lastStates, StateRecorder } from "../../graph/history/last-states.ts";
import { scratch } from "../support/command.ts";

afterEach(() => vi.useRealTimers());

test("a few queued jobs are written down at once, and thousands together a moment later", () => {
  vi.useFakeTimers();
  const state = scratch();
  const never = () => false;
  const recorder = new StateRecorder(state, "", never, Date.now, never);
  const queue = (from: number, to: number) => {
    for (let n = from; n < to; n++) recorder.observe({ type: "queued", target: `run:${n}`, job: `7_${n}` });
    return Object.keys(lastStates(state, "")).length;
  };
  expect([queue(0, 3), queue(3, 5000)]).toEqual([3, 100]);
  vi.advanceTimersByTime(10);
  expect(lastStates(state, "")["run:4999"]).toMatchObject({ job: "7_4999", live: true });
});
