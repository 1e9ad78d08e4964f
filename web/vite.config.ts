import { defineConfig } from "vite";

export default defineConfig({
  build: {
    // The server's content security policy forbids data: URLs.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    // Minifying drops the notices of the libraries that end up in the binary.
    license: { fileName: "licenses.md" },
  },
});
