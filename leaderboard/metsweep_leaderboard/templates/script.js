"use strict";

// Ranked solvers and diagnostics are sorted apart. What has no value stays last either way.
function sortBy(heading) {
  const table = heading.closest("table");
  const flipped = { ascending: "descending", descending: "ascending" };
  const order = flipped[heading.getAttribute("aria-sort")] ?? heading.dataset.first ?? "descending";
  const sign = order === "ascending" ? 1 : -1;
  const words = heading.cellIndex === 0 || table.classList.contains("words");
  const value = (row) => row.cells[heading.cellIndex].dataset.value ?? row.cells[heading.cellIndex].textContent;
  const compare = (a, b) =>
    words ? sign * a.localeCompare(b) : isNaN(a) - isNaN(b) || sign * (a - b) || 0;
  for (const each of table.querySelectorAll("[aria-sort]")) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  for (const body of table.tBodies) {
    body.append(...[...body.rows].sort((a, b) => compare(value(a), value(b))));
  }
}

function filter() {
  const [axis, metric] = ["axis", "metric"].map((id) => document.getElementById(id).value);
  const figures = document.querySelectorAll("#curves figure");
  for (const each of figures) each.hidden = figures.length > 1 && each.dataset.plot !== axis;
  for (const each of document.querySelectorAll("[data-metric]")) {
    each.hidden = each.dataset.metric !== metric;
  }
  for (const each of document.querySelectorAll("[data-axes]")) {
    each.hidden = axis !== "axes" && !each.dataset.axes.split(" ").includes(axis);
  }
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  heading.addEventListener("click", () => sortBy(heading));
}
document.querySelector(".filters").addEventListener("change", filter);
filter();
