// What a report says of one part of a row.

/** The verdict and the text for one part of a row, such as its CTests or its suite. */
export interface Finding {
  readonly passed: boolean;
  /** For the table. */
  readonly cell: string;
  /** For the row's block: Polaris's summary as it wrote it, and then what that leaves out. */
  readonly text: string;
}
