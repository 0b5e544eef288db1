// The building blocks of `page`, as plain data. Every string in them is shown as text, and never read as markup.

/** How something stands. The page shows each as a sign of its own shape, beside the words and the colour. */
export type Tone = "good" | "bad" | "doubtful" | "busy" | "neutral";

export interface Styled {
  readonly text: string;
  readonly tone?: Tone | undefined;
  /** Smaller words that follow it. */
  readonly note?: string | undefined;
  /** The `id` of the details that a click on it opens. */
  readonly to?: string | undefined;
}

export type Phrase = string | Styled;

/** An image file. The page reads it if there is room, and otherwise says why it is left out. */
export interface ImageFile {
  /** The name under `hosts`; absent for this computer. */
  readonly host?: string | undefined;
  readonly path: string;
  readonly caption: string;
  /** Lower ranks get room first. */
  readonly rank: number;
}

/** Values along a sequence of steps, such as commits. Each series gets a small chart of its own. */
export interface Chart {
  readonly type: "chart";
  /** What the values are, with their unit. */
  readonly measure: string;
  /** `line` joins the values, from zero. `log` draws stems on one logarithmic scale, and a ring for zero. */
  readonly style: "line" | "log";
  readonly steps: readonly string[];
  /** One value for each step: null if there is none, and a word such as `NaN` if no number can say it. */
  readonly series: readonly { readonly name: string; readonly values: readonly (number | string | null)[] }[];
}

export type Block =
  | { readonly type: "text"; readonly text: Phrase }
  | { readonly type: "list"; readonly items: readonly Phrase[] }
  /** The first cell of each row is its heading. A row that is short has its last cell stretched. */
  | { readonly type: "table"; readonly head: readonly string[]; readonly rows: readonly (readonly Phrase[])[] }
  | {
      readonly type: "details";
      readonly id?: string | undefined;
      readonly summary: Phrase;
      readonly isOpen?: boolean | undefined;
      readonly blocks: readonly Block[];
    }
  | { readonly type: "log"; readonly text: string }
  | { readonly type: "gallery"; readonly images: readonly ImageFile[] }
  /** Two versions of one image, side by side. A text in an image's place says why there is none. */
  | { readonly type: "pair"; readonly name: string; readonly sides: readonly [ImageFile | string, ImageFile | string] }
  | Chart;

export interface Section {
  readonly title: string;
  readonly blocks: readonly Block[];
}
