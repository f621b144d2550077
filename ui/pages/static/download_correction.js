(rewrite_prompt, ...texts) => {
  const pairs = texts.flatMap((rewritten_text, place) => (place % 2 && rewritten_text ? { original_text: texts[place - 1] ?? "", rewritten_text } : []));
  const lines = pairs.map((pair) => `${JSON.stringify({ ...pair, rewrite_prompt })}\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  Object.assign(document.createElement("a"), { href, download: "correction.jsonl" }).click();
}
