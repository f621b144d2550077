(original_text, rewritten_text, rewrite_prompt) => {
  const line = `${JSON.stringify({ original_text, rewritten_text, rewrite_prompt })}\n`;
  const href = URL.createObjectURL(new Blob([line], { type: "application/x-ndjson" }));
  Object.assign(document.createElement("a"), { href, download: "correction.jsonl" }).click();
}
