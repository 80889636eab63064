export const ExplainPage = () => <h1>Explain</h1>;
