// Prints and parses real numbers as C, Python and Fortran do.

/** C's `%.16e`. Unlike `toExponential`, it signs -0, pads the exponent and rounds a tie to even. */
export function scientific(value: number): string {
  if (Number.isNaN(value)) return "nan";
  const sign = value < 0 || Object.is(value, -0) ? "-" : "";
  const size = Math.abs(value);
  if (size === Infinity) return `${sign}inf`;
  const evenTie = /^(\d\.\d{15}[02468])50*(e.*)$/.exec(size.toExponential(100));
  const text = evenTie ? `${evenTie[1]}${evenTie[2]}` : size.toExponential(16);
  return sign + text.replace(/(?<=e.)\d$/, "0$&");
}

/** A decimal number, NaN or an infinity, as C, Python and Fortran write them, `1.0D+00` and `0.1+100` included. */
export function parseReal(text: string): number | undefined {
  if (/^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(text)) return Number(text);
  const fortran = /^([+-]?(?:\d+\.\d*|\.\d+))(?:d([+-]?\d+)|([+-]\d{3}))$/i.exec(text);
  if (fortran) return Number(`${fortran[1]}e${fortran[2] ?? fortran[3]}`);
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  return /^[+-]?nan$/i.test(text) ? NaN : undefined;
}
