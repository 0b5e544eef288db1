// Where the settings file lies. `--help` names it, so this file imports nothing.

/** The default, below the home directory. */
export const settingsInHome: string = ".config/polaris_pr_test.cfg";

/** The file for a user's `[host NAME]` sections, below the home directory. */
export const hostsInHome: string = ".config/omega-pipeline.cfg";
