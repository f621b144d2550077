// Shows the screens of `ui/screens`: posts a form's fields to a handler, and puts the HTML it returns in place.
const REMEMBERED = "prompt-recovery-collection";
const POLL_MILLISECONDS = 1200;

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The app did not answer, so this may not have been saved. Try again.");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The app failed (${response.status}). Try again.`);
}

function fieldsOf(form) {
  const named = [...(form?.elements ?? [])].filter((field) => field.name);
  return Object.fromEntries(named.map((field) => [field.name, field.type === "checkbox" ? field.checked : field.value]));
}

class WorkScreen extends HTMLElement {
  connectedCallback() {
    if (this.content) return;
    this.name = this.getAttribute("name");
    this.content = this.appendChild(document.createElement("div"));
    this.problem = Object.assign(document.createElement("p"), { className: "message error", role: "alert" });
    this.addEventListener("submit", (event) => event.preventDefault());
    this.addEventListener("click", (event) => this.clicked(event));
    this.addEventListener("change", ({ target }) => this.changed(target));
    this.addEventListener("input", ({ target }) => target.closest("[data-keep-when-edited]")?.toggleAttribute("data-keep", true));
    // A screen on a hidden tab has no width.
    new ResizeObserver(() => {
      const appeared = this.offsetWidth > 0 && !this.shown;
      this.shown = this.offsetWidth > 0;
      if (appeared) this.reload();
    }).observe(this);
    setInterval(() => this.poll(), POLL_MILLISECONDS);
  }

  async post(call, fields, options) {
    const body = JSON.stringify({ collection: localStorage.getItem(REMEMBERED) ?? "", ...fields });
    return (await request(`work/${this.name}/${call}`, { method: "POST", body, ...options })).json();
  }

  // Presses during a call are dropped: they were meant for what is on the screen, not for what comes next.
  async busyWith(work) {
    if (this.ariaBusy === "true") return;
    this.ariaBusy = "true";
    try {
      this.problem.remove();
      await work();
    } catch (error) {
      this.problem.textContent = error.message;
      this.append(this.problem);
      this.problem.scrollIntoView({ block: "nearest" });
    } finally {
      this.ariaBusy = "false";
    }
  }

  call(name, fields) {
    return this.busyWith(async () => this.show(await this.post(name, fields)));
  }

  show(reply) {
    if (reply.reload) return location.reload();
    if (reply.collection) localStorage.setItem(REMEMBERED, reply.collection);
    const focused = this.contains(document.activeElement) && document.activeElement.name;
    if (reply.html !== null) this.content.innerHTML = reply.html;
    if (focused) this.querySelector(`[name="${focused}"]`)?.focus();
    if (!reply.changed) return;
    for (const other of document.querySelectorAll("work-screen, desk-screen")) if (other !== this && other.shown) other.reload();
  }

  reload() {
    if (this.closest("dialog") || this.querySelector("[data-keep]")) return;
    const form = this.querySelector("form[data-reload]");
    const { collection, ...filters } = fieldsOf(form);
    this.call("load", { ...filters, ...JSON.parse(form?.dataset.reload ?? "{}") });
  }

  async poll() {
    // What has arrived whole is not drawn again.
    const part = [...this.querySelectorAll("[data-poll]")].find((one) => !one.querySelector("[data-settled]"));
    if (!part || !this.shown || document.hidden || this.polling) return;
    this.polling = true;
    const reply = await this.post(part.dataset.poll, fieldsOf(part.closest("form"))).catch(() => null);
    this.polling = false;
    // Drawing the same again would take the focus away.
    if (reply && reply.html !== part.drawn) part.innerHTML = part.drawn = reply.html;
  }

  clicked({ target }) {
    const button = target.closest("button");
    if (!button) return;
    const { call, fields, confirm: question } = button.dataset;
    if (call && (!question || confirm(question))) this.call(call, { ...fieldsOf(button.form), ...JSON.parse(fields ?? "{}") });
    if ("close" in button.dataset) this.closest("dialog").close();
    if ("export" in button.dataset) this.busyWith(() => this.download(fieldsOf(button.form)));
  }

  changed(field) {
    if (field.dataset.change) this.call(field.dataset.change, fieldsOf(field.form));
    if (field.dataset.upload && field.files.length) this.busyWith(() => this.upload(field));
  }

  async upload(field) {
    const [file] = field.files;
    field.value = "";
    const limit = Number(field.dataset.limit);
    if (file.size > limit) throw new Error(`${file.name} is larger than the limit of ${limit / 1e6} MB.`);
    const sent = await request(`work/upload?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file });
    this.show(await this.post(field.dataset.upload, await sent.json()));
  }

  // Fetched, not linked, so that a refusal shows on the page.
  async download({ scope, layout, type }) {
    const response = await request(`download/labels.${type}?${new URLSearchParams({ collection: scope, layout })}`);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: `${scope || "labels"}.${type}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
customElements.define("work-screen", WorkScreen);

// Any part of the page can open a stored pair.
document.addEventListener("click", ({ target }) => {
  const key = target.closest("[data-pair]")?.dataset.pair;
  if (!key) return;
  const dialog = document.querySelector("#pair-dialog");
  const screen = dialog.querySelector("work-screen");
  screen.content.innerHTML = "";
  if (!dialog.open) dialog.showModal();
  screen.call("load", { key });
});
