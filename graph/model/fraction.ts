// Arithmetic without rounding, so that 0.1 * 3 is 0.3. Each function throws an error for the user if it has no answer.

/** In lowest terms, with the sign on top. */
export type Fraction = readonly [top: bigint, bottom: bigint];

const size = (whole: bigint): bigint => (whole < 0n ? -whole : whole);
const tooLarge = () => new Error("the result is too large or too small to be kept exactly");
const longestPart = 10n ** 700n;

function fraction(top: bigint, bottom: bigint): Fraction {
  if (bottom === 0n) throw new Error("it divides by zero");
  if (size(top) > longestPart || size(bottom) > longestPart) throw tooLarge();
  let [common, rest] = [size(top), size(bottom)];
  while (rest) [common, rest] = [rest, common % rest];
  const divisor = bottom < 0n ? -common : common;
  return [top / divisor, bottom / divisor];
}

/** A finite number, taken as the decimal that it prints as. */
export function fractionOf(value: number): Fraction {
  const [digits = "", exponent = "0"] = String(value).split("e");
  const shift = Number(exponent) - (digits.split(".")[1]?.length ?? 0);
  const [whole, scale] = [BigInt(digits.replace(".", "")), 10n ** BigInt(Math.abs(shift))];
  return shift < 0 ? fraction(whole, scale) : [whole * scale, 1n];
}

/** The nearest double. Only digits after the point may be lost, as they must be for a third. */
export function numberOf([top, bottom]: Fraction): number {
  const places = bottom === 1n ? 0 : String(bottom).length + 30;
  const value = Number(`${(top * 10n ** BigInt(places)) / bottom}e-${places}`);
  if (!Number.isFinite(value) || (value === 0 && top !== 0n)) throw tooLarge();
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER && compare(fractionOf(value), [top, bottom]) !== 0) throw tooLarge();
  return value;
}

export const add = ([a, b]: Fraction, [c, d]: Fraction): Fraction => fraction(a * d + c * b, b * d);
export const subtract = (left: Fraction, [c, d]: Fraction): Fraction => add(left, [-c, d]);
export const multiply = ([a, b]: Fraction, [c, d]: Fraction): Fraction => fraction(a * c, b * d);
export const divide = ([a, b]: Fraction, [c, d]: Fraction): Fraction => fraction(a * d, b * c);
export const compare = ([a, b]: Fraction, [c, d]: Fraction): number => Math.sign(Number(a * d - c * b));
export const abs = ([a, b]: Fraction): Fraction => [size(a), b];
export const floor = ([a, b]: Fraction): Fraction => [(a - (((a % b) + b) % b)) / b, 1n];
export const ceil = ([a, b]: Fraction): Fraction => [-floor([-a, b])[0], 1n];

/** Halves go away from zero. */
export const round = (value: Fraction): Fraction =>
  value[0] < 0n ? ceil(subtract(value, [1n, 2n])) : floor(add(value, [1n, 2n]));

/** It has the sign of the divisor, as in Python. */
export const remainder = (left: Fraction, right: Fraction): Fraction =>
  subtract(left, multiply(right, floor(divide(left, right))));

export function power(base: Fraction, exponent: Fraction): Fraction {
  const [[a, b], [times, root]] = [base, exponent];
  const estimate = numberOf(base) ** numberOf(exponent);
  if (Number.isNaN(estimate)) throw new Error("a negative number has no such root");
  if (a !== 0n && (!Number.isFinite(estimate) || estimate === 0)) throw tooLarge();
  if (a === 0n && times < 0n) throw new Error("it divides by zero");
  if (root === 1n && size(times) * BigInt(String(size(a) + b).length) < 700n)
    return times < 0n ? fraction(b ** -times, a ** -times) : fraction(a ** times, b ** times);
  if (estimate > Number.MAX_SAFE_INTEGER) throw tooLarge();
  // In doubles, the cube root of 64 falls just short of 4.
  const nearly = Number(estimate.toPrecision(15));
  return fractionOf(Number.isInteger(nearly) && nearly < 1e12 ? nearly : estimate);
}
