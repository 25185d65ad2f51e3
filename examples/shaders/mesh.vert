layout(location = 0) out vec3 normal;
layout(location = 1) out vec3 color;

void main() {
    Vertex vertex = push.vertices.at[gl_VertexIndex];
    Ball ball = push.balls.at[gl_InstanceIndex];
    gl_Position = push.camera * vec4(ball.center + ball.radii * vertex.position, 1);
    normal = normalize(vertex.normal / ball.radii);
    color = ball.color;
}
