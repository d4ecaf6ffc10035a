// The pictures that come with the page. A demo model knows only its own kind of scene.

const series = (stem) => [`${stem}.jpg`, `${stem}-2.jpg`, `${stem}-3.jpg`];

export const PHOTOS = series("photo");
const OF_MODEL = new Map([
  ["demo", series("scene")],
  ["demo-paper", series("paper")],
]);

export const samplesFor = (model) => OF_MODEL.get(model) ?? PHOTOS;

export async function sample(name) {
  return new File([await (await fetch(`samples/${name}`)).blob()], name);
}
