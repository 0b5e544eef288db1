const rounded = (value: number): string => (Number.isInteger(value) ? `${value}` : value.toFixed(2));

export interface Remarks {
  readonly unit?: string;
  /** The goal. Missing it is reported, and is no failure: machines differ. */
  readonly atMost?: number;
}

export function figure(label: string, value: number, { unit = "", atMost }: Remarks = {}): void {
  const goal = atMost === undefined ? "" : `goal ${rounded(atMost)}: ${value <= atMost ? "met" : "MISSED"}`;
  console.log(`  ${label.padEnd(64)}${rounded(value).padStart(8)} ${unit.padEnd(3)}${goal}`.trimEnd());
}

export const ratio = (label: string, value: number, base: number, remarks: Remarks = {}): void =>
  figure(label, value / base, { unit: "x", ...remarks });
