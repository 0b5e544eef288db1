// Takes the place of @actions/core in the bundle. The real one writes signed URLs and workflow commands to standard output.
const nothing = (): void => {};

export { nothing as debug, nothing as info, nothing as setSecret, nothing as warning };
