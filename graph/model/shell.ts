// Quoting for bash, so that text stays text.

/** One word of bash that means exactly this text. */
export const quote = (text: string): string =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

/** A command line that means exactly these words. */
export const commandLine = (words: readonly string[]): string => words.map(quote).join(" ");

/** Bash in which every interpolated text is one quoted word, and every list as many as it has items. */
export const sh = (code: TemplateStringsArray, ...words: readonly (string | readonly string[])[]): string =>
  String.raw({ raw: code }, ...words.map((word) => (typeof word === "string" ? quote(word) : commandLine(word))));

/** Statements that set these variables for the commands after them. */
export const exportsOf = (env: Readonly<Record<string, string>>): string =>
  Object.entries(env)
    .map(([name, value]) => `export ${name}=${quote(value)}\n`)
    .join("");
