// Shows progress on a terminal, redrawing it in place.
import { createLogUpdate } from "log-update";
import { oneLine } from "../../tasks/text/plain.ts";
import { byTargetOrder, type Display, endingsShown, endLine, noteLine, writeProduct } from "./lines.ts";
import { frame, observe, type Steps } from "./live-frame.ts";
import { painterFor } from "./style.ts";

const millisecondsPerFrame = 200;

/** Progress on a terminal: endings and notes scroll above a region that is redrawn. Steps keep the order of `names`. */
export function liveDisplay(products: NodeJS.WriteStream, names: readonly string[], verbose: boolean): Display {
  const terminal = process.stderr;
  const paint = painterFor(terminal);
  // The cursor is never hidden, so that not even a kill leaves anything to restore.
  const region = createLogUpdate(terminal, { showCursor: true });
  const steps: Steps = new Map();
  const inOrder = byTargetOrder(names);
  const isShown = endingsShown(verbose);
  let unwritten = "";
  const clear = () => {
    region.clear();
    terminal.write(unwritten);
    unwritten = "";
  };
  const timer = setInterval(() => {
    if (steps.size === 0) return;
    const ordered = [...steps.values()].sort(inOrder);
    const lines = frame(ordered, process.uptime(), terminal, paint);
    if (unwritten) clear();
    region(lines.join("\n"));
  }, millisecondsPerFrame).unref();
  // A second Ctrl-C exits without closing the display.
  process.once("exit", clear);
  return {
    show(event) {
      observe(steps, event, process.uptime());
      if (event.type === "ended" && isShown(event.outcome)) {
        const { target, reason } = event.outcome;
        const [first = ""] = reason.split("\n");
        unwritten += endLine({ ...event.outcome, target: oneLine(target), reason: oneLine(first) }, paint);
      } else if (event.type === "note") {
        unwritten += noteLine(oneLine(event.target), event.text.split("\n").map(oneLine).join("\n"), paint);
      } else if (event.type === "print" || event.type === "output") {
        clear();
        writeProduct(products, event.text);
      }
    },
    close() {
      clearInterval(timer);
      process.off("exit", clear);
      clear();
    },
  };
}
