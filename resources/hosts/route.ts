// Decides how a host is reached from this computer.

import { hostname } from "node:os";
import { type HostSpec, Mistake } from "../../graph/index.ts";
import type { HostEntry, SettingsFile } from "../settings-file.ts";
import type { TransportName } from "./choices.ts";

/** How a host is reached from this computer. */
export type Route =
  | { readonly by: "local"; readonly home?: string | undefined }
  | { readonly by: "openssh" | "ssh2"; readonly destination: string };

/** `POLARIS_MACHINE` settles which machine this is; otherwise any of the host's patterns may say so. */
function isThisComputer({ machines, detect = {} }: HostSpec, env: NodeJS.ProcessEnv): boolean {
  if (machines && env.POLARIS_MACHINE) return machines.includes(env.POLARIS_MACHINE);
  return Object.entries(detect).some(([name, pattern]) => {
    const value = name === "hostname" ? hostname() : env[name];
    return value !== undefined && new RegExp(pattern).test(value);
  });
}

function destinationOf(spec: HostSpec, settings: SettingsFile | null): string | undefined {
  const [first, ...others] = (spec.machines ?? []).flatMap((machine) => settings?.machines[machine] ?? []);
  const dissent = others.find(({ ssh, polaris }) => ssh !== first?.ssh || polaris !== first.polaris);
  if (dissent) {
    const message = `${settings?.file}:${dissent.line}: ${spec.machines?.join(" and ")} share their login nodes, so their lines must agree. Keep only one of the lines.`;
    throw new Mistake({ message });
  }
  return first?.ssh ?? spec.ssh;
}

/** A pipeline's entry for a host, with the user's own choices in their places. */
export const withSettings = (spec: HostSpec, own: HostEntry | undefined): HostSpec =>
  own
    ? {
        ...spec,
        ssh: own.ssh ?? spec.ssh,
        root: own.root ?? spec.root,
        scheduler: own.scheduler ?? spec.scheduler,
        setup: own.setup ?? spec.setup,
        job: own.account ? { ...spec.job, account: own.account } : spec.job,
      }
    : spec;

/** Null for a machine that is neither this computer nor in the user's settings. Throws a mistake. */
export function routeTo(spec: HostSpec, own: HostEntry | undefined, settings: SettingsFile | null): Route | null {
  const transport = own?.transport ?? (spec.transport as TransportName | undefined);
  if (transport === "local") return { by: "local", home: own?.home };
  if (isThisComputer(spec, process.env)) return { by: "local" };
  const destination = own?.ssh ?? destinationOf(spec, settings);
  if (destination !== undefined) return { by: transport ?? "openssh", destination };
  return spec.machines || spec.detect ? null : { by: "local" };
}
