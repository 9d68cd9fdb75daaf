// The projects that the node's replies name.

/** @typedef {{project?: string | null}} Scoped */

/** @param {Scoped[]} things */
export function projectNames(things) {
  return [...new Set(things.flatMap(({ project }) => project ?? []))].sort();
}

/** Tasks of no project count as one more. @param {Scoped[]} things */
export function spansProjects(things) {
  return new Set(things.map(({ project }) => project ?? null)).size > 1;
}

/** Those of no project come last. There is no heading if nothing in the mesh has a project.
 * @param {Mesh.Agent[]} agents @param {Mesh.Agent[]} all */
export function byProject(agents, all) {
  const rest = all.some(({ project }) => project) ? "No project" : null;
  return [...projectNames(agents), null]
    .map((name) => ({
      heading: name ?? rest,
      agents: agents.filter(({ project }) => (project ?? null) === name),
    }))
    .filter((group) => group.agents.length > 0);
}

/** For where the project is shown already. @param {string} address */
export function shortName(address) {
  return address.slice(address.indexOf("/") + 1);
}

/** The node adds the project only while a name is shared. This holds either way.
 * @param {{name: string} & Scoped} agent */
export function fullName({ name, project }) {
  return project ? `${project}/${shortName(name)}` : name;
}
