import js from "@eslint/js";

export default [
  { ignores: ["uplot/"] },
  js.configs.recommended,
  // The page's scripts share one scope, and it is tsc that checks the names between them.
  { rules: { "no-undef": "off" } },
  { files: ["*.js"], languageOptions: { sourceType: "script" }, rules: { "no-unused-vars": ["error", { vars: "local" }] } },
];
