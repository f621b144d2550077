(lines) => {
  if (!lines) return;
  const href = URL.createObjectURL(new Blob([lines], { type: "application/x-ndjson" }));
  Object.assign(document.createElement("a"), { href, download: "correction.jsonl" }).click();
}
