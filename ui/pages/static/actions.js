// Handles the buttons of `markup.action`. Gradio runs this with `element` and `trigger` in scope.
element.addEventListener("click", async (event) => {
  const button = event.target.closest("button[data-action]");
  if (!button) return;
  const { action, value } = button.dataset;
  if (action === "copy") {
    // Browsers offer the clipboard only on localhost and over HTTPS.
    if (!navigator.clipboard) return void prompt("Copy this prompt:", value);
    await navigator.clipboard.writeText(value);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  } else if (action === "edit") {
    const box = document.querySelector("#correction textarea");
    box.value = value;
    box.dispatchEvent(new Event("input", { bubbles: true }));
    box.focus();
  } else if (action === "check") {
    trigger("select", { value });
  } else {
    const risk = "Visitors will get this version. Its model has learned your labels, and may repeat them. Publish?";
    if (action === "publish" && !button.closest("tr").matches(":last-child") && !confirm(risk)) return;
    trigger("submit", { value, action });
    if (action === "accept") document.querySelector("#saved").scrollIntoView({ behavior: "smooth", block: "center" });
  }
});
