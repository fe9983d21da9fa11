// Gradio runs this once, with `element` as the results panel.
const light = (event) => {
  const copy = event.target.closest(".copied[data-start]");
  if (!copy) return null;
  const [start, end] = [Number(copy.dataset.start), Number(copy.dataset.end)];
  for (const origin of element.querySelectorAll(".origin")) {
    const offset = Number(origin.dataset.start);
    origin.classList.toggle("lit", start <= offset && offset < end);
  }
  return element.querySelector(".origin.lit");
};
const follow = (event) => {
  const origin = light(event);
  if (!origin) return;
  const source = origin.closest(".source");
  source.scrollTop = origin.offsetTop - source.clientHeight / 3;
  source.scrollIntoView({ block: "nearest", behavior: "smooth" });
};
element.addEventListener("mouseover", light);
element.addEventListener("focusin", light);
element.addEventListener("click", follow);
element.addEventListener("keydown", (event) => event.key === "Enter" && follow(event));
