import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

// Host names, process names and log text come from other machines.
const markup = "/^(innerHTML|outerHTML|insertAdjacentHTML|dangerouslySetInnerHTML)$/";
const message = "Data stays text.";

export default typescript.config(
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "always", { null: "ignore" }], "no-eval": "error" } },
  {
    files: ["src/**/*.{ts,tsx}"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "no-restricted-syntax": [
        "error",
        { selector: `Identifier[name=${markup}]`, message },
        { selector: `JSXIdentifier[name=${markup}]`, message },
      ],
    },
  },
  { files: ["tests/**/*.ts"], extends: [typescript.configs.recommended] },
  // Tests run in Node.js, and pass functions to the browser.
  { files: ["*.mjs", "tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
);
