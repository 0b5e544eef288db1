import { defineConfig } from "vitest/config";

export default defineConfig({
  logLevel: "error",
  plugins: [
    {
      name: "scripts-as-text",
      transform: (code, id) => (/\.(sh|py)$/.test(id) ? `export default ${JSON.stringify(code)}` : null),
    },
  ],
  test: {
    // `npm test` leaves out test/services, which needs programs that a user may not have, and test/long.
    include: [`test/${process.env.TEST_SET ?? "!(services|long)"}/**/*.test.ts`],
    globalSetup: "test/support/bundle.ts",
    // These limits only end a hang, so they are far above what a busy machine needs.
    testTimeout: 400_000,
    hookTimeout: 400_000,
    expect: { poll: { timeout: 200_000 } },
    // Removing a whole run's scratch directory counts against this one.
    teardownTimeout: 400_000,
    maxWorkers: 3,
    isolate: false,
    chaiConfig: { truncateThreshold: 400 },
    server: { deps: { inline: ["@actions/expressions"] } },
  },
});
