export const NodePage = ({ name }: { name?: string }) => <h1>{name}</h1>;
