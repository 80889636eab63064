export const SignInPage = ({ code }: { code?: string }) => <h1>{code ? "Signing in" : "Sign in"}</h1>;
