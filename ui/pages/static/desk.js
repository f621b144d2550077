// The Annotate screen's keyboard and drafts.
const DRAFT_MILLISECONDS = 300;
const CARRY_THE_TEXT = ["save", "skip", "flag"];

class DeskScreen extends WorkScreen {
  connectedCallback() {
    if (this.content) return;
    super.connectedCallback();
    this.tabIndex = -1;
    this.addEventListener("input", ({ target }) => target === this.box && this.typed());
    document.addEventListener("keydown", (event) => this.pressed(event));
    addEventListener("pagehide", () => this.keepDraft());
  }

  get box() {
    return this.querySelector("#label");
  }

  typed() {
    this.unsent = fieldsOf(this.box.form);
    this.tell("");
    this.markPick();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.keepDraft(), DRAFT_MILLISECONDS);
  }

  markPick() {
    this.querySelectorAll("[data-pick]").forEach((pick) => (pick.ariaPressed = pick.dataset.pick === this.box.value));
  }

  tell(text) {
    const status = this.querySelector("#draft-status");
    if (status) status.textContent = text;
  }

  // A draft that could not be sent is sent again, so that it outlives a restart of the app.
  async keepDraft() {
    const draft = this.unsent;
    if (!draft) return;
    try {
      const reply = await this.post("draft", draft, { keepalive: true });
      if (this.unsent !== draft) return;
      this.unsent = null;
      this.tell(reply.html);
    } catch {
      if (this.unsent === draft) this.tell("Draft not kept yet");
    }
  }

  async poll() {
    this.keepDraft();
    await super.poll();
    this.markPick();
  }

  call(name, fields) {
    return this.busyWith(async () => {
      clearTimeout(this.timer);
      if (!CARRY_THE_TEXT.includes(name)) await this.keepDraft();
      this.show(await this.post(name, fields));
      this.unsent = null;
      this.focus({ preventScroll: true });
      const { top, bottom } = this.getBoundingClientRect();
      if (top < 0 || bottom > innerHeight) this.scrollIntoView();
    });
  }

  edit() {
    this.box.focus();
    this.box.setSelectionRange(this.box.value.length, this.box.value.length);
  }

  clicked(event) {
    const data = event.target.closest("button")?.dataset ?? {};
    if ("edit" in data) this.edit();
    else if ("pick" in data) {
      this.box.value = data.pick;
      this.typed();
      this.focus({ preventScroll: true });
    } else super.clicked(event);
  }

  pressed(event) {
    const { key, target, shiftKey } = event;
    if (!this.shown || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (document.querySelector("dialog[open]")) return;
    if (target === this.box) {
      if (key === "Escape") this.focus({ preventScroll: true });
      if (key !== "Enter" || shiftKey) return;
    } else if (target.closest("input, select, textarea") || (key === "Enter" && target.closest("button, a, summary"))) {
      return;
    } else if (shiftKey && /^\p{Lu}$/u.test(key)) {
      // Someone is starting a sentence, whose letters must not skip, flag and undo.
      return this.box && this.edit();
    }
    const button = this.querySelector(`[data-key="${CSS.escape(key.length > 1 ? key : key.toLowerCase())}"]`);
    if (!button) return;
    event.preventDefault();
    if (!event.repeat && this.ariaBusy !== "true") button.click();
  }
}
customElements.define("desk-screen", DeskScreen);
