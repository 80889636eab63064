export const FleetPage = ({ session }: { session: import("../api/types").Session }) => <h1>{session.name}</h1>;
