// Serves oidc-provider on the port that is given. Any password signs in NAME, whose address is NAME@example.com.

const port = Number(process.argv[2]);
import(require.resolve("oidc-provider")).then(({ default: Provider }) => {
  const client = {
    client_id: "countersign",
    client_secret: "a secret+of:the client",
    // A native client may come back to any port of its loopback address.
    application_type: "native",
    redirect_uris: ["http://127.0.0.1/oidc/callback"],
  };
  const claimsOf = (sub) => ({ sub, email: `${sub}@example.com`, email_verified: true });
  const provider = new Provider(`http://127.0.0.1:${port}`, {
    clients: [client],
    claims: { email: ["email", "email_verified"] },
    pkce: { required: () => true },
    findAccount: (_, accountId) => ({ accountId, claims: () => claimsOf(accountId) }),
  });
  provider.listen(port, "127.0.0.1");
});
