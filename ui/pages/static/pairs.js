// Which of the Recover tab's pairs of boxes are shown, and remembering their texts. Lists go: original, rewrite, ...
const pairBoxes = {
  key: "prompt-recovery-pairs",
  shown: 1,
  show(count) {
    this.shown = count;
    const rows = document.querySelectorAll(".text-pair");
    rows.forEach((row, place) => row.classList.toggle("absent", place >= count));
    rows[0].classList.toggle("alone", count === 1);
    document.querySelector("#add-pair").classList.toggle("absent", count === rows.length);
  },
  add() {
    this.show(this.shown + 1);
    document.querySelector(`#original-${this.shown} textarea`).focus();
  },
  remove(texts, place) {
    this.show(this.shown - 1);
    return [...texts.toSpliced(2 * place, 2), "", ""];
  },
  // The reference prompt comes first here.
  fill(texts, length) {
    this.show(Math.max(1, Math.ceil(texts.findLastIndex(Boolean) / 2)));
    return Array.from({ length }, (_, place) => texts[place] ?? "");
  },
  restore(length) {
    return this.fill(JSON.parse(localStorage.getItem(this.key)) ?? [], length);
  },
  keep(texts) {
    const isCode = (text) => /^(\t| {2})+\S|[{};]$/m.test(text ?? "") && /[(=]/.test(text);
    const rows = document.querySelectorAll(".text-pair");
    rows.forEach((row, place) => row.classList.toggle("code", texts.slice(2 * place + 1, 2 * place + 3).some(isCode)));
    localStorage.setItem(this.key, JSON.stringify(texts));
  },
};
