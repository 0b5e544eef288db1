import { defineConfig } from "vitest/config";

export default defineConfig({
  logLevel: "error",
  plugins: [
    {
      name: "shell-as-text",
      transform: (code, id) => (id.endsWith(".sh") ? `export default ${JSON.stringify(code)}` : null),
    },
  ],
  test: {
    // The tests under test/services need programs that a user may not have; `npm run test:services` runs them.
    include: [process.env.TEST_SERVICES ? "test/services/**/*.test.ts" : "test/!(services)/**/*.test.ts"],
    globalSetup: "test/support/bundle.ts",
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 3,
    isolate: false,
    server: { deps: { inline: ["@actions/expressions"] } },
  },
});
