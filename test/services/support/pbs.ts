import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { quote } from "../../../graph/index.ts";
import { scratch, until } from "../../support/command.ts";
import { clientsOf } from "./clients.ts";

const fake = join(import.meta.dirname, "../../../fixtures/pbs");

/** A fake PBS server of its own, with clients as `clientsOf` gives them. */
export function startPbs({ history = true, maxQueued }: { history?: boolean; maxQueued?: number } = {}) {
  const home = scratch();
  const replace = (path: string, text: string) => {
    writeFileSync(join(home, `${path}.new`), `${text}\n`);
    renameSync(join(home, `${path}.new`), join(home, path));
  };
  /** Changes a setting of fixtures/pbs/server.sh; null removes it. */
  const set = (
    name: "no-history" | "max-queued" | "stopped" | "rejection" | "largest" | "connect-time",
    text: string | null,
  ) => (text === null ? rmSync(join(home, name), { force: true }) : replace(name, text));
  replace("pbs.conf", `PBS_HOME=${quote(home)}`);
  if (!history) set("no-history", "");
  if (maxQueued !== undefined) set("max-queued", String(maxQueued));
  const clients = () =>
    clientsOf({
      programs: { submit: [`${fake}/qsub`], query: [`${fake}/qstat`, `${fake}/qselect`], cancel: [`${fake}/qdel`] },
      env: { PBS_CONF_FILE: join(home, "pbs.conf") },
      says: {
        down: "cannot connect to server pbs-01.example.org (errno=15010)",
        limit: "would exceed queue generic's per-user limit of jobs in 'Q' state",
        timeout: "End of File",
      },
    });
  const attribute = (id: string, name: string) => {
    const file = join(home, "jobs", id.split(".")[0]!, name);
    return existsSync(file) ? readFileSync(file, "utf8").trim() : undefined;
  };
  const unfinished = () =>
    (existsSync(join(home, "jobs")) ? readdirSync(join(home, "jobs")) : []).filter(
      (id) => (attribute(id, "state") ?? "F") !== "F" && !attribute(id, "last"),
    );
  /** Has the server delete, requeue or give up a job, or end it with a negative exit status. */
  const order = (id: string, what: "delete" | "requeue" | "give-up" | number) =>
    replace(`jobs/${id.split(".")[0]}/order`, String(what));
  return {
    ...clients(),
    /** More clients of the same server, with faults and counts of their own. */
    clients,
    home,
    set,
    order,
    attribute,
    unfinished,
    async stop() {
      for (const id of unfinished()) order(id, "delete");
      await until(() => unfinished().length === 0);
    },
  };
}

export type Pbs = ReturnType<typeof startPbs>;
