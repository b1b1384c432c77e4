openapi: 3.0.3
info: { title: Pets, version: 1 }
servers: [{ url: /v1 }]
paths:
  /owners/{owner}/pets:
    parameters: [{ $ref: "#/components/parameters/Owner" }]
    get:
      operationId: listPets
      summary: List an owner's pets.
      parameters:
        - { name: tag, in: query, schema: { type: array, items: { type: string } } }
        - { name: ids, in: query, explode: false, schema: { type: array, items: { type: integer } } }
        - { name: born, in: query, style: deepObject, schema: { type: object, properties: { after: { type: string, format: date } } } }
        - { name: X-Trace, in: header, schema: { type: string } }
        - { name: Authorization, in: header, schema: { type: string } }
      responses: &ok
        200: { description: Fine. }
    post:
      operationId: addPet
      summary: Add a pet.
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/Pet" } } } }
      responses: *ok
  /pets/{name}:
    patch:
      parameters: [{ name: name, in: path, schema: { type: string } }]
      requestBody: { content: { application/x-www-form-urlencoded: { schema: { $ref: "#/components/schemas/Named" } } } }
      responses: *ok
  /photos:
    post:
      operationId: addPhoto
      requestBody: { content: { multipart/form-data: {} } }
      responses: *ok
components:
  parameters:
    Owner: { name: owner, in: path, required: true, schema: { type: string } }
  schemas:
    Named:
      type: object
      required: [name]
      properties:
        name: { type: string, description: What it answers to. }
    Pet:
      allOf:
        - $ref: "#/components/schemas/Named"
        - properties:
            id: { type: integer, readOnly: true }
            owner: { type: string }
            kind: { type: string, enum: [cat, dog] }
            price: { type: number, nullable: true }
            mother: { $ref: "#/components/schemas/Pet" }
