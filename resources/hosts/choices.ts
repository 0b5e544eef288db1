// The transports and schedulers that a host may name.

export const hostChoices = {
  transports: ["local", "openssh", "ssh2"],
  schedulers: ["local", "slurm", "pbs"],
} as const;

export type TransportName = (typeof hostChoices.transports)[number];
export type SchedulerName = (typeof hostChoices.schedulers)[number];
