import { defineConfig } from "vitest/config";

export default defineConfig({
  plugins: [
    {
      name: "shell-as-text",
      transform: (code, id) => (id.endsWith(".sh") ? `export default ${JSON.stringify(code)}` : null),
    },
  ],
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/bundle.ts",
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 3,
    isolate: false,
    server: { deps: { inline: ["@actions/expressions"] } },
  },
});
