// Durations as users write and read them.

const unitSeconds: Readonly<Record<string, number>> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86400 };

export const durationHint: string = "Write it like 90s, 8m, 1h30m or 01:30:00.";

/** Seconds in `90`, `90s`, `1h30m` or `[D-]HH:MM:SS`; null for anything else. */
export function parseDuration(written: string | number): number | null {
  const text = String(written).replaceAll(" ", "").toLowerCase();
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text);
  const clock = /^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)$/.exec(text);
  if (clock) return [86400, 3600, 60, 1].reduce((sum, unit, index) => sum + unit * Number(clock[index + 1] ?? 0), 0);
  const parts = [...text.matchAll(/(\d+(?:\.\d+)?)(ms|[smhd])/gy)];
  if (text === "" || parts.map(([part]) => part).join("") !== text) return null;
  return parts.reduce((sum, [, count, unit = "s"]) => sum + Number(count) * (unitSeconds[unit] ?? 1), 0);
}

export function formatDuration(seconds: number): string {
  if (seconds < 10) return `${Number(seconds.toFixed(1))}s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  const two = (count: number) => String(Math.floor(count)).padStart(2, "0");
  if (whole < 3600) return `${Math.floor(whole / 60)}m${two(whole % 60)}s`;
  return `${Math.floor(whole / 3600)}h${two((whole % 3600) / 60)}m`;
}

export const isBareNumber = (text: string): boolean => /^\d+(\.\d+)?$/.test(text);

/** Some schedulers read a bare number as minutes, and others as seconds. */
export const ambiguousWalltime = (text: string): string =>
  `a walltime of ${text} could be seconds or minutes. ${durationHint}`;
