// Three linked slices of one map. Each cell is a byte; 0 in the overlay means nothing to show.
for (const viewer of document.querySelectorAll(".viewer")) {
  const map = JSON.parse(viewer.querySelector("script").textContent);
  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const [background, overlay, palette] = [map.background, map.overlay, map.palette].map(bytes);
  const canvases = viewer.querySelectorAll("canvas");
  const planes = [[1, 2], [0, 2], [0, 1]];
  const cursor = [...map.start];
  const index = (cell) => cell[0] + map.shape[0] * (cell[1] + map.shape[1] * cell[2]);

  function draw() {
    planes.forEach(([across, up], view) => {
      const { width, height } = canvases[view];
      const image = new ImageData(width, height);
      const cell = [...cursor];
      for (let y = 0; y < height; y++) {
        for (let x = 0; x < width; x++) {
          [cell[across], cell[up]] = [x, height - 1 - y];
          const [grey, level] = [background[index(cell)], overlay[index(cell)]];
          const onLine = (x === cursor[across]) !== (cell[up] === cursor[up]);
          const colour = level ? palette.subarray(3 * level - 3, 3 * level) : onLine ? [230, 159, 0] : [grey, grey, grey];
          image.data.set([...colour, 255], 4 * (x + y * width));
        }
      }
      canvases[view].getContext("2d").putImageData(image, 0, 0);
    });
    const level = overlay[index(cursor)];
    const value = map.range[0] + ((level - 1) / 254) * (map.range[1] - map.range[0]);
    const place = cursor.map((cell, axis) => `${"xyz"[axis]} = ${Math.round(map.origin[axis] + cell * map.step)}`);
    viewer.querySelector("output").textContent =
      `${place.join(", ")} mm · ${map.label}: ${level ? value.toPrecision(2) : "nothing shown here"}`;
  }

  planes.forEach(([across, up], view) => {
    const canvas = canvases[view];
    [canvas.width, canvas.height] = [map.shape[across], map.shape[up]];
    canvas.style.width = `${(320 * canvas.width) / Math.max(...map.shape)}px`;
    canvas.onpointerdown = canvas.onpointermove = (event) => {
      if (!event.buttons) return;
      const cell = (share, size) => Math.max(0, Math.min(size - 1, Math.floor(share * size)));
      cursor[across] = cell(event.offsetX / canvas.clientWidth, canvas.width);
      cursor[up] = cell(1 - event.offsetY / canvas.clientHeight, canvas.height);
      draw();
    };
  });
  draw();
}
