// Reads the variables with which a benchmark is made smaller.

/** The words, between commas, of the variable `name`; `usual` if it is not set. Each must match `form`. */
export function chosen(name: string, usual: string, form: RegExp): string[] {
  const words = (process.env[name] || usual).split(",");
  if (words.every((word) => form.test(word))) return words;
  console.error(`${name} cannot be ${process.env[name]}. Its usual value is ${usual}.`);
  return process.exit(2);
}

export const sizes = (name: string, usual: string): number[] => chosen(name, usual, /^[1-9]\d*$/).map(Number);
