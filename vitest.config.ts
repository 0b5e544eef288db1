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
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 3,
    isolate: false,
    chaiConfig: { truncateThreshold: 400 },
    server: { deps: { inline: ["@actions/expressions"] } },
  },
});
